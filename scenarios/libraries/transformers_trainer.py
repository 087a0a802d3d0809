"""Trains a tiny masked language model with the Trainer."""

import tempfile

import torch
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments


class Tokens(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 800

    def __getitem__(self, index: int) -> dict:
        ids = torch.randint(5, 200, (16,))
        return {"input_ids": ids, "labels": ids}


config = BertConfig(vocab_size=200, hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder, logging_dir=folder, num_train_epochs=4, per_device_train_batch_size=4, save_steps=0, disable_tqdm=True
    )
    trainer = Trainer(model=BertForMaskedLM(config), args=arguments, train_dataset=Tokens())
    trainer.train()  # calls
