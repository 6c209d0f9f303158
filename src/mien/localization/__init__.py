"""The wide pass, the close-up and Behnke's locator: where the faces in a picture are."""
