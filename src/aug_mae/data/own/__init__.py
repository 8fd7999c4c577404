"""Users' own graphs: from files or Python objects, through a fitted encoding, to a `Graph`."""
