"""Design matrices in row blocks, and the sources that hold the blocks."""
