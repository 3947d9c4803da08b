"""conditional_logit"""
