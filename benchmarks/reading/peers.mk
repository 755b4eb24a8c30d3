# pandas, the only peer, is one of tightfit's own requirements.
