"""`longtake export`: a result, perhaps edited and moved, in the forms that other programs read."""
