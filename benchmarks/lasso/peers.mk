R_glmnet := "r-glmnet>=5" r-doparallel
PEERS_lasso := .bench/adelie/python-ready .bench/glmnet/r-ready .bench/regression/python-ready
