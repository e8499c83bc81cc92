import nobody_installed_this

NODE_CLASS_MAPPINGS = nobody_installed_this.nodes()
