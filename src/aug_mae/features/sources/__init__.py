"""The matrices that the default's input blocks are made from."""
