- id: upcanary-diff
  name: upcanary diff
  description: Fails when a configured MCP server differs from what .upcanary/lock.json approves.
  entry: upcanary diff
  language: python
  pass_filenames: false
  files: (^|/)(\.?mcp\.json|opencode\.jsonc?|\.(amp|gemini|zed)/settings\.jsonc?|\.codex/config\.toml|\.upcanary/(lock\.json|config\.toml))$
