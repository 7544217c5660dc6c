"""Which of Keras's recurrent layers reach cuDNN, and what keeps the others off it."""
