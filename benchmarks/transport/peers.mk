# POT is in the dependency group bench, so this suite needs no environment of its own.
PEERS_transport :=
