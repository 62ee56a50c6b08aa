"""What takes the backend, and so takes time. Each errand is a generator that yields whenever it has to wait."""
