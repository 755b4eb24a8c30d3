PEERS_likelihood := .bench/adelie/python-ready .bench/glmnet/r-ready .bench/regression/python-ready
