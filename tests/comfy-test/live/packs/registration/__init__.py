import os


class Node:
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}


class Lister(Node):
    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"font": (os.listdir("no/such/fonts"),)}}


class Scale(Node):
    pass


NODE_CLASS_MAPPINGS = {"Fine": Node, "Lister": Lister, "ImageScale": Scale}
