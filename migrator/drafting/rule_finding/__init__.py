"""Finding the rules that tell failing entries from passing ones.

`finder` is the way in. It has `search` guess on a sample, held as bit sets by `table`, and tries
each guess on the whole DB. `conditions` is what a guess is made of.
"""
