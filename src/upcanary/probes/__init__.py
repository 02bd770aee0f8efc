"""Makes calls up, for the tools, prompts and resources that have no recording."""
