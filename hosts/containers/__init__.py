"""Running in Docker containers. The SDK is imported only once a container is used."""
