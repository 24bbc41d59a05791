"""Read and check the input, and put every column on the working scale."""
