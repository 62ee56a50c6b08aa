"""The Longtake tab of the 3D viewport's sidebar."""
