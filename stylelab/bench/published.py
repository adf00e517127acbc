"""What the papers report and claim. Lower is better in every column but the CLIP score."""

from typing import NamedTuple

COLUMNS = {
    "shuffle": ("Method", "LPIPS ↓", "FID ↓"),
    "morph": ("Method", "LPIPS ↓", "CLIP score ↑", "PPL ↓", "PDV ↓", "StyleLoss ↓"),
}
ROWS: dict[str, list[tuple]] = {
    "shuffle": [
        ("PixelShuffler, MI", 0.4689, 29.359),
        ("PixelShuffler, MI + LPIPS", 0.4271, 31.81),
        ("PixelShuffler, MI + style", 0.7436, 25.45),
        ("StyleID", 0.5055, 18.131),
        ("AesPA-Net", 0.5135, 19.760),
        ("CAST", 0.6212, 20.395),
        ("StyTR2", 0.5445, 18.890),
        ("EFDM", 0.6430, 20.062),
        ("MAST", 0.6293, 18.199),
        ("AdaAttN", 0.5439, 18.658),
        ("ArtFlow", 0.5562, 21.252),
        ("AdaConv", 0.5910, 19.022),
        ("AdaIN", 0.6076, 18.242),
        ("DiffuseIT", 0.6921, 23.065),
        ("InST", 0.8002, 21.571),
        ("DiffStyle", 0.8931, 20.903),
    ],
    "morph": [
        ("SOYO", 0.2482, 0.9297, 116.35, 2.351, 0.1674),
        ("SOYO without mutual attention", 0.3709, 0.7527, 200.41, 3.623, 0.2681),
        ("SOYO without dual AdaIN", 0.1786, 0.9296, 70.72, 2.109, 0.2414),
        ("SOYO without ASDM", 0.2495, 0.9297, 115.69, 2.336, 0.1679),
        ("StyleID", 0.2887, 0.9210, 164.35, 3.198, 0.1394),
        ("AdaIN", 0.4044, 0.9241, 238.94, 4.155, 0.1293),
        ("EFDM", 0.3954, 0.9297, 194.97, 3.237, 0.0987),
        ("Diffutoon", 0.3608, 0.9378, 173.79, 3.450, 0.7160),
        ("AnyV2V", 0.5006, 0.9037, 124.64, 4.353, 0.5488),
    ],
}


class Claim(NamedTuple):
    """That `method` is lower in `column` than every one of `others`."""

    text: str
    column: str
    method: str
    others: tuple[str, ...]


RIVALS = ("styleid", "latent-adain", "latent-efdm")
OTHERS = tuple(name for name, *_ in ROWS["shuffle"][4:])  # All after PixelShuffler and StyleID.
CLAIMS = {
    "shuffle": [
        Claim("MI keeps content better than StyleID", "lpips", "deform", ("styleid",)),
        Claim("Adding LPIPS keeps content better still", "lpips", "deform+lpips", ("deform",)),
        Claim("Adding the style loss costs content", "lpips", "deform", ("deform+style",)),
        Claim("Adding the style loss lowers FID", "fid", "deform+style", ("deform",)),
        Claim("StyleID has the better FID", "fid", "styleid", ("deform",)),
        Claim("MI keeps content better than the other 12 methods", "lpips", "deform", OTHERS),
    ],
    "morph": [
        Claim("SOYO keeps structure best", "lpips", "soyo", RIVALS),
        Claim("SOYO has the shortest path", "ppl", "soyo", RIVALS),
        Claim("SOYO has the steadiest path", "pdv", "soyo", RIVALS),
        Claim("EFDM has a lower StyleLoss than SOYO", "style_loss", "latent-efdm", ("soyo",)),
        Claim("SOYO is smoother than Diffutoon and AnyV2V", "ppl", "soyo", ("Diffutoon", "AnyV2V")),
        Claim("Mutual attention keeps structure", "lpips", "soyo", ("no-attention",)),
        Claim("Mutual attention adds style", "style_loss", "soyo", ("no-attention",)),
        Claim("Dual AdaIN adds style", "style_loss", "soyo", ("no-adain",)),
        Claim("ASDM balances the transition", "balance", "soyo", ("no-asdm",)),
        Claim("A smaller t_A adds style (Fig. 7)", "style_loss", "t_A=0", ("t_A=800",)),
        Claim("A smaller t_A costs structure (Fig. 7)", "lpips", "t_A=800", ("t_A=0",)),
        Claim("lambda = 10 balances better than 5 (Fig. 8)", "balance", "lambda=10", ("soyo",)),
    ],
}
