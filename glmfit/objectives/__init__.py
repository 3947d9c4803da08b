"""What a fit maximises: a likelihood, plain, penalised or at its limit."""
