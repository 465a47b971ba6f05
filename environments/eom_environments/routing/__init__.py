"""Intent routing: CLINC150, Banking77, or any file of texts and labels."""
