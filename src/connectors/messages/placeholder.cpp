// The component's sources follow.
