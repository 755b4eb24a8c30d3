R_glassofast := r-glassofast
PEERS_graphical := .bench/glassofast/r-ready
