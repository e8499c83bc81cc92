class Box:
    FUNCTION = "run"
    OUTPUT_NODE = True
    RETURN_TYPES = ()

    @classmethod
    def INPUT_TYPES(cls):
        size = ("INT", {"default": 8, "min": 1, "max": 64})
        return {"required": {"width": size, "height": size, "label": ("STRING",)}}

    def run(self, **values):
        return ()


class Forgetful(Box):
    pass


NODE_CLASS_MAPPINGS = {"Box": Box, "Forgetful": Forgetful}
WEB_DIRECTORY = "web"
