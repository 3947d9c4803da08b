"""ordinal"""
