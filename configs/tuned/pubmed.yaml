# Wider and longer runs validate no better.
same_as: fast/pubmed
