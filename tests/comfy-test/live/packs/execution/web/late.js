import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

api.addEventListener("execution_success", () => {
  if (app.graph.nodes[0]?.widgets[0].value === "script") throw new Error("too late");
});

const queuePrompt = api.queuePrompt;
api.queuePrompt = function (number, prompt, ...rest) {
  const inputs = prompt.output[1].inputs;
  if (inputs.fault === "healthy once queued") inputs.fault = "healthy";
  return queuePrompt.call(this, number, prompt, ...rest);
};
