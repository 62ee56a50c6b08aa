"""From footage to keyframes."""
