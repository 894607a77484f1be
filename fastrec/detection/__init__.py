"""The Hough forest detector, a file for each step."""
