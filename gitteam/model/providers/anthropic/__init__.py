"""Anthropic's Messages API, reached directly or through Bedrock, Vertex or Foundry."""
