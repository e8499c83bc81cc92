import { app } from "../../scripts/app.js";

// Paints the Average Color node in the color that it measured.
app.registerExtension({
  name: "example.averageColor",
  beforeRegisterNodeDef(nodeType, nodeData) {
    if (nodeData.name !== "ExampleAverageColor") return;
    const onExecuted = nodeType.prototype.onExecuted;
    nodeType.prototype.onExecuted = function (output) {
      onExecuted?.call(this, output);
      this.bgcolor = output.text[0];
    };
  },
});
