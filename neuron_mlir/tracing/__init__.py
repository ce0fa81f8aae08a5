"""What every front end shares: tensors, views, loops and source lines, and the trace."""
