"""How well training learns, beside the paper's rules and GEPA."""
