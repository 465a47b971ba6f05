"""Competition and school mathematics: MATH, MATH-500 and GSM8K."""
