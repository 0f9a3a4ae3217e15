"""Spells tensor types."""


def tensor(shape, element, dynamic=False):
    sizes = "".join("?x" if dynamic else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"
