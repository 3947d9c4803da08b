"""one_vs_rest"""
