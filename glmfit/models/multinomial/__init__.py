"""multinomial"""
