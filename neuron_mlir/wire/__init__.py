"""The wire format: 64-byte bundles, their validators and the `.nprog` container."""
