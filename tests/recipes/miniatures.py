"""A few noisy tones in the layout of each public corpus and test list. Each function returns what it made."""

import itertools
import tarfile
import zlib

import numpy as np
import soundfile

LIBRITTS_SPEAKERS = {
    "train-clean-100": (19, 26),
    "train-clean-360": (14,),
    "train-other-500": (20,),
    "dev-clean": (84,),
    "test-clean": (1089, 121),
}
UTTERANCES_A_SPEAKER = 3


def english():
    """Sentences that all differ, made of the same letters."""
    orders = itertools.permutations(["one", "red", "hen", "ran", "home"])
    return (f"The {' '.join(words)}." for words in orders)


def chinese():
    return (f"{''.join(words)}。" for words in itertools.permutations(["今天", "我们", "在家", "学习"]))


def write_tone(path, sample_rate):
    """1.1 to 1.6 s, the same for the same file name."""
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    time = np.arange(int(rng.uniform(1.1, 1.6) * sample_rate)) / sample_rate
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = 0.2 * np.sin(2 * np.pi * rng.uniform(100, 300) * time) + rng.normal(0, 0.02, len(time))
    soundfile.write(path, audio, sample_rate)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def ljspeech(dl_dir):
    """12 utterances. The original text has a digit, and an open quote as the real one does."""
    corpus = dl_dir / "LJSpeech-1.1"
    texts = {f"LJ001-{number:04d}": f'"{text}' for number, text in zip(range(1, 13), english(), strict=False)}
    for name in texts:
        write_tone(corpus / "wavs" / f"{name}.wav", 22050)
    write_lines(corpus / "metadata.csv", (f"{name}|{text.replace('one', '1')}|{text}" for name, text in texts.items()))
    return corpus


def libritts(dl_dir):
    """12 utterances to train on, 3 in dev-clean and 6 in test-clean."""
    corpus, sentences, speakers = dl_dir / "LibriTTS", english(), [";ID  |SEX| SUBSET           |MINUTES| NAME"]
    for part, numbers in LIBRITTS_SPEAKERS.items():
        for speaker in numbers:
            chapter, stem = corpus / part / str(speaker) / "198", f"{speaker}_198"
            texts = {f"{stem}_{number:06d}_000000": next(sentences) for number in range(UTTERANCES_A_SPEAKER)}
            for name, text in texts.items():
                write_tone(chapter / f"{name}.wav", 24000)
                write_lines(chapter / f"{name}.normalized.txt", [text])
            rows = [f"{name}\t{text.replace('one', '1')}\t{text}" for name, text in texts.items()]
            write_lines(chapter / f"{stem}.trans.tsv", rows)
            write_lines(chapter / f"{stem}.book.tsv", (f"{row}\ttrue\t0.0\t1.5\t12.5" for row in rows))
            speakers.append(f"{speaker:<5}| F | {part:17}| 25.03 | Reader {speaker}")
    write_lines(corpus / "SPEAKERS.txt", speakers)
    return corpus


def wenetspeech4tts(dl_dir):
    """As the hub holds it, still packed: 6 utterances in Premium, 3 more in Standard and 3 more in Basic."""
    corpus, sentences, files = dl_dir / "WenetSpeech4TTS", chinese(), {}
    for subset, count in (("Premium", 6), ("Standard", 3), ("Basic", 3)):
        folder = f"WenetSpeech4TTS_{subset}_0"
        unpacked = dl_dir / "unpacked" / folder
        for _ in range(count):
            name = f"X{len(files):010d}_83500032_S00110-S00112"
            write_tone(unpacked / "wavs" / f"{name}.wav", 16000)
            write_lines(unpacked / "txts" / f"{name}.txt", [f"{name}\t{next(sentences)}", "[[0, 500], [500, 1000]]"])
            files[name] = f"../{subset}/{folder}/wavs/{name}.wav"
        write_lines(corpus / "filelists" / f"{subset}_filelist.lst", map("\t".join, files.items()))
        write_lines(corpus / "DNSMOS_P808Scores" / f"{subset}_DNSMOS.lst", (f"{name}\t4.01" for name in files))
        (corpus / subset).mkdir()
        with tarfile.open(corpus / subset / f"{folder}.tar.gz", "w:gz") as archive:
            archive.add(unpacked, folder)
    return corpus


def festvox_ru(dl_dir):
    """12 utterances, each with a stress mark, and with one inner pause among its phones."""
    voice = dl_dir / "festvox-ru/usr/share/festival/voices/russian/msu_ru_nsh_clunits"
    orders = itertools.permutations(["мыла", "раму", "нору", "луну"], 2)
    texts = {f"ru_{number:04d}": f"М+ама {first}, {second}." for number, (first, second) in enumerate(orders)}
    for name in texts:
        write_tone(voice / f"wav/{name}.wav", 16000)
        phones = ["0.06 125 pau", "0.14 125 m", "0.8 125 a", "0.95 125 pau", "1.1 125 pau"]
        write_lines(voice / f"lab/{name}.lab", ["#", *phones])
    write_lines(voice / "etc/txt.done.data", (f'( {name} "{text}" )' for name, text in texts.items()))
    return voice


def seed_tts(folder, sentences):
    """A meta.lst that asks for seed-0 and seed-1."""
    for number in range(2):
        write_tone(folder / "prompt-wavs" / f"{number}.wav", 24000)
    rows = [f"seed-{number}|{next(sentences)}|prompt-wavs/{number}.wav|{next(sentences)}" for number in range(2)]
    return write_lines(folder / "meta.lst", rows)


def librispeech_pc(folder):
    """A list that asks for 4992-23283-0001, and LibriSpeech's test-clean folder."""
    test_clean, sentences, cells = folder / "LibriSpeech" / "test-clean", english(), []
    for name in ("4992-41806-0009", "4992-23283-0001"):
        write_tone(test_clean.joinpath(*name.split("-")[:2], f"{name}.flac"), 16000)
        cells += [name, "1.3", next(sentences)]
    return write_lines(folder / "librispeech_pc_test_clean_cross_sentence.lst", ["\t".join(cells)]), test_clean
