"""Episodes for pre-training, and fine-tuning."""
