class Forgotten:
    @classmethod
    def INPUT_TYPES(cls):
        return {}


NODE_CLASS_MAPPINGS = {}
WEB_DIRECTORY = "web"
