"""All checks and cleaning that need no model. `cleaning` lists the steps in their order."""
