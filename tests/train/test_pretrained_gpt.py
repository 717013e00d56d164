import pytest
import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import BertConfig, GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

from cxrcap import CxrcapError
from cxrcap.models.checkpoint import shipped_model
from cxrcap.models.gpt import Gpt
from cxrcap.models.gpt_runtime import GptRuntime
from cxrcap.models.tokenizer import GptTokenizer
from train.text.pretrained_gpt import CONTEXT_LENGTH, check_gpt, pretrained_gpt, report_tokenizer

TEXT = "no effusion"


def save_network(folder, vocab_size=300):
    """Unlike GPT-2 in every way that its settings allow."""
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 3, "n_embd": 24, "n_inner": 40, "n_positions": 64}
    ways = {"activation_function": "relu", "scale_attn_by_inverse_layer_idx": True}
    config = GPT2Config(vocab_size=vocab_size, initializer_range=0.3, **sizes, **ways)
    GPT2LMHeadModel(config).half().save_pretrained(folder)


def save_tokenizer(folder):
    tokens = {token: index for index, token in enumerate([*sorted(ByteLevel.alphabet()), "no"])}
    GPT2Tokenizer(vocab=tokens, merges=[("n", "o")]).save_pretrained(folder)


@pytest.fixture
def odd_gpt(tmp_path):
    save_network(tmp_path)
    save_tokenizer(tmp_path)
    return str(tmp_path)


@torch.no_grad()
def test_a_gpt_2_of_another_shape_computes_what_it_did(odd_gpt):
    check_gpt(odd_gpt)
    network = pretrained_gpt(odd_gpt, tokenizer := report_tokenizer(odd_gpt, [TEXT]))
    source = GPT2LMHeadModel.from_pretrained(odd_gpt, dtype=torch.float32)
    own = GPT2Tokenizer.from_pretrained(odd_gpt).encode(f" {TEXT}")
    states = network.transformer(torch.tensor([tokenizer.encode([TEXT])]))[0]
    assert torch.allclose(states, source.transformer(torch.tensor([own]))[0], atol=1e-4)
    assert network.config.n_positions == CONTEXT_LENGTH


@pytest.mark.slow
def test_it_runs_the_same_once_exported(odd_gpt):
    from cxrcap.models.gpt_export import export_gpt

    network = pretrained_gpt(odd_gpt, tokenizer := report_tokenizer(odd_gpt, [TEXT]))
    runtimes = [GptRuntime(Gpt.of(network, tokenizer, g)) for g in (None, export_gpt(network))]
    in_torch, exported = (run(tokenizer.encode([TEXT]), run.no_past)[0] for run in runtimes)
    assert (in_torch - exported).abs().mean() < 0.05


def test_a_models_gpt_keeps_its_words_and_markers_in_a_captioner(engine):
    words, own = ["<pad>", "<unknown>", "<report>", "effusion"], engine.model.gpt
    network = pretrained_gpt(str(shipped_model()), GptTokenizer.of_words(words))
    expected = own.weights["wte.weight"][own.tokenizer.encode(words[2:])].float()
    assert torch.equal(network.transformer.wte.weight[2:], expected)


@pytest.mark.parametrize(
    ("saves", "said"),
    [
        ([BertConfig().save_pretrained], "is a bert model"),
        ([], "configuration of the GPT"),
        ([save_network], "tokenizer"),
        ([GPT2Config().save_pretrained, save_tokenizer], "network of the GPT"),
        ([lambda folder: save_network(folder, 100), save_tokenizer], "its network has 100"),
    ],
)
def test_an_unfit_gpt_is_refused_in_one_line(tmp_path, saves, said):
    for save in saves:
        save(tmp_path)
    with pytest.raises(CxrcapError, match=said) as refusal:
        check_gpt(str(tmp_path))
    assert "\n" not in str(refusal.value)


def test_an_offline_hub_is_named_as_the_reason(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(CxrcapError, match="HF_HUB_OFFLINE"):
        check_gpt("nobody/no-such-gpt")
