"""Questions about ops of any level: what may alias, and what depends on what."""
