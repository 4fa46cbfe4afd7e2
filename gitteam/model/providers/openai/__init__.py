"""OpenAI's Responses API, and Chat Completions as Gemini and many other servers offer it."""
