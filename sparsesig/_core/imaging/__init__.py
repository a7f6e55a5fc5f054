"""Small steps of image processing that several tasks use: samples, fills, blurs and motion."""
