"""Train a small model, and round-trip text with it."""

import io

import sentencepiece

lines = [f"wheel number {number} rolls on risc five" for number in range(50)]
model = io.BytesIO()
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter(lines), model_writer=model, model_type="bpe", vocab_size=50
)
processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
text = "risc five wheel 42"
ids = processor.encode(text)
assert len(ids) < len(text), ids
assert processor.decode(ids) == text
