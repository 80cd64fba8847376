"""Fine-tuning, ablations, evaluation and publishing. Run from a clone, as `python -m train.finetune` and so on."""
