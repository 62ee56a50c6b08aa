"""From LoGeR's windows to geometry: filtered, checked against the pictures, adjusted and fused."""
