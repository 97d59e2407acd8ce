"""The passes that rewrite the IR on its way from the frontend to a backend."""
