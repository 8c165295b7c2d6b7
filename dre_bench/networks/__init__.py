"""Built-in networks. Each module here is one network, found by its file name.

A network is a function of the numbers of inputs and outputs. If it also has the parameters ``hidden`` or
``activation``, it receives the method's.
"""
