"""The contract as pure data and functions. Nothing here touches a socket or a file."""
