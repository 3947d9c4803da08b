"""elastic_net"""
