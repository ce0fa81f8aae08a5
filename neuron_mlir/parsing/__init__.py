"""Our additions to xDSL's parser: source lines, and the upstream syntax that it lacks."""
