"""The range of looks of each effect. `effects.py` says what the parameters do, and `sampling.py` how ranges read.

Each effect spans what cameras record and the plainer look of augmentation libraries, which WXSOD's synthetic splits
have. Two gaps keep the classes apart: the veil of rain or snow stays thinner than the thinnest fog, and a flake is
shorter than a streak.
"""

from mmwxsod.synthesis.sampling import Look, Looks

# Lists are the far, middle and near layers. `rarity` is in standard deviations: at 2 a layer covers 2% of the picture.
_PRECIPITATION: Look = dict(
    width=[1, 1, 1],
    stretch=[1, 1, 1],
    rarity=[0, 0, 0],
    sharpness=[1, 1, 1],
    opacity=[0, 0, 0],
    wind=(-0.3, 0.3),
    gust=[(-0.05, 0.05)] * 3,
    uneven=(0, 0.25),
    defocus=(0, 0.8),
    veil=0,
    colour=[1, 1, 1],
    brightness=1,
    grey=0,
    shade=1,
    blur=0,
)

RAIN = Looks(
    _PRECIPITATION | dict(colour=[(0.95, 1), (0.98, 1), (0.98, 1.03)], brightness=(0.82, 1), sharpness=(2, 4)),
    (  # Sheets of fine, overlapping streaks, each sheet at its own angle
        6,
        dict(
            width=[(1, 2.1), (1.2, 2.4), (1.3, 2.8)],
            stretch=[(7, 36), (7, 32), (7, 24)],
            rarity=[(0.6, 1.6, 0.2, 1.0), (1.2, 3.0, 0.4, 1.6), (1.8, 3.5, 0.8, 2.4)],
            sharpness=(1.3, 2.4),
            opacity=[(0.14, 0.26, 0.22, 0.4), (0.04, 0.22, 0.12, 0.36), (0, 0.2, 0.05, 0.34)],
            wind=(-0.18, 0.18),
            gust=(-0.16, 0.16),
            defocus=(0, 0.55),
            colour=1,
            veil=(0, 0.02, 0, 0.06),
            shade=(0.96, 1),
        ),
    ),
    (  # A downpour under a grey sky: a fine mist of far drops, and a few long, soft, near ones
        3,
        dict(
            width=[(0.9, 1.6), (1.3, 2.2), (2.2, 5)],
            stretch=[(7, 22), (10, 32), (10, 30)],
            rarity=[(1.2, 2, 0.5, 1.3), (1.9, 2.5, 1.2, 1.9), (2.6, 3.3, 1.8, 2.6)],
            opacity=[(0.1, 0.2, 0.15, 0.35), (0.18, 0.35, 0.3, 0.6), (0.1, 0.3, 0.2, 0.5)],
            wind=(-0.55, 0.55),
            uneven=(0, 0.45),
            veil=(0, 0.06, 0.02, 0.16),
            grey=(0, 0.4, 0.1, 0.7),
            shade=(0.8, 1, 0.6, 0.95),
            blur=(0, 0.3, 0, 0.8),
        ),
    ),
    (  # Distinct short streaks over a dimmed, soft picture
        2,
        dict(
            width=[(1.2, 2.2), (1.6, 3), (2, 4)],
            stretch=(8, 22),
            rarity=[(1.8, 2.4, 1.1, 1.8), (2.2, 3, 1.5, 2.3), (2.8, 3.6, 2.2, 3)],
            sharpness=(3, 7),
            opacity=(0.2, 0.5, 0.3, 0.75),
            wind=(-0.6, 0.6),
            gust=(-0.03, 0.03),
            grey=(0, 0.3),
            shade=(0.7, 1, 0.6, 1),
            blur=(0, 1),
        ),
    ),
)

SNOW = Looks(
    _PRECIPITATION | dict(wind=(-0.4, 0.4), gust=(-0.25, 0.25), brightness=(1, 1.25)),
    (  # Small flakes over an untouched picture, from a few faint specks to a dense, driven fall
        3,
        dict(
            width=[(1.8, 3.6, 2, 4.2), (1.8, 4.5, 2.4, 6), (2, 5, 3, 7)],
            stretch=[(1, 3.6), (1, 3), (1, 2.4)],
            rarity=[(2.4, 3.0, 1.5, 2.3), (2.8, 4, 1.7, 2.8), (3.2, 4.5, 2, 3.4)],
            sharpness=(3, 6),
            opacity=[(0.3, 0.8, 0.6, 1.2), (0.2, 0.9, 0.5, 1.2), (0.2, 0.9, 0.4, 1.2)],
            uneven=(0, 0.3),
        ),
    ),
    (  # Soft flakes of much the same size, which outshine even a bright sky
        6,
        dict(
            width=[(2.4, 5.5, 3, 6.5), (2.4, 6, 3, 7), (2.5, 7, 3, 8)],
            stretch=[(0.9, 3.2), (0.9, 2.6), (0.9, 1.8)],
            rarity=[(2.4, 2.9, 1.6, 2.3), (2.8, 4.2, 1.8, 2.9), (3.2, 4.5, 2.1, 3.6)],
            sharpness=(4, 10),
            opacity=[(0.3, 0.8, 0.5, 1), (0.2, 0.8, 0.4, 1), (0.2, 0.8, 0.3, 1)],
            defocus=(0.75, 1),
            wind=(-0.25, 0.25),
            gust=(-0.35, 0.35),
            uneven=(0, 0.3),
            brightness=(1.15, 1.8),
        ),
    ),
    (  # A winter's day: flakes at every depth, the nearest large and out of focus
        3,
        dict(
            width=[(1.5, 3), (3.5, 7), (9, 24)],
            stretch=[(1, 1.8), (1, 2), (1, 1.6)],
            rarity=[(2.1, 2.7, 1.3, 2), (2.5, 3, 1.8, 2.4), (2.8, 3.6, 2, 2.7)],
            sharpness=[(3, 6), (3, 8), (2.5, 5)],
            opacity=[(0.3, 0.7), (0.6, 1), (0.35, 0.9)],
            colour=[(0.92, 1), (0.96, 1), 1],
            brightness=(0.92, 1.1),
            veil=(0, 0.05, 0, 0.15),
            grey=(0, 0.4, 0.1, 0.65),
            shade=(0.85, 1.1),
            blur=(0, 0.2, 0, 0.6),
        ),
    ),
    (  # A blizzard: thick, slanting smears over a whitened picture
        1,
        dict(
            width=[(2.5, 4), (3.5, 6), (5, 11)],
            stretch=(2, 4.5),
            rarity=[(2, 2.6, 1.2, 1.9), (2.3, 2.9, 1.5, 2.2), (2.6, 3.4, 1.9, 2.6)],
            sharpness=(2.5, 4.5),
            opacity=(0.45, 0.9),
            wind=(-1, 1),
            gust=(-0.1, 0.1),
            veil=(0, 0.08, 0.03, 0.15),
            grey=(0, 0.4),
            shade=(1, 1.15),
        ),
    ),
)

# Lists are three pairs of lamps, placed blind to the scene, in sides of the picture. A power under 0 leaves a pair out.
_LAMPS_OFF: Look = dict(
    lamp_x=[(-0.25, 0.25), (-0.45, 0.45), (-0.5, 0.5)],
    lamp_y=[(-0.05, 0.3), (-0.15, 0.3), (-0.45, 0)],
    lamp_gap=[(0.04, 0.14), (0.015, 0.06), (0, 0.4)],
    lamp_radius=[(0.01, 0.035), (0.006, 0.016), (0.006, 0.025)],
    lamp_power=[0, 0, 0],
    lamp_halo=(0.03, 0.3),
    lamp_colour=[(0.8, 1.3), (0.55, 1), (0.15, 1.1)],  # from sodium's orange to white
)
_LAMPS_ON: Look = dict(lamp_power=[(-0.3, 1.5), (-1, 1.2), (-1, 1.2)])

FOG = Looks(
    _LAMPS_OFF
    | dict(
        thickness=(0.33, 0.62, 1.15, 2.1),
        extent=[(200, 700), (150, 500), (120, 400), (120, 400)],
        uneven=(0.03, 0.3),
        slope=0,
        recession=0,
        vanishing_point=[(-0.25, 0.25), (-0.3, 0.05)],
        air=(0.85, 1.02),
        tint=[1, 1, 1],
        billows=(0.01, 0.075),
        grey=0,
        blur=0,
        defocus=0,
    ),
    (7, {}),  # Bright, cloudy layers
    (  # Smooth fog that thickens with distance, in dull or coloured light
        4,
        dict(
            thickness=(0.45, 0.8, 1.2, 2),
            uneven=(0, 0.15),
            slope=(0.2, 1.8),
            recession=(0, 2.2),
            air=(0.5, 0.92),
            tint=[(0.88, 1.05), (0.97, 1.01), (0.93, 1.1)],
            billows=(0, 0.02),
            grey=(0, 0.6),
            blur=(0, 0.6, 0.2, 1),
        ),
    ),
    (  # A road: dense, dull fog that thins toward the ground, soft outlines, and headlights
        3,
        _LAMPS_ON
        | dict(
            thickness=(0.8, 1.3, 1.5, 2.5),
            uneven=(0, 0.12),
            slope=(0.6, 2),
            recession=(0, 1.5),
            air=(0.42, 0.85),
            tint=[(0.88, 1.08), (0.97, 1.01), (0.85, 1.1)],
            billows=(0, 0.015),
            grey=(0.1, 0.7),
            blur=(0.3, 1),
            defocus=(0, 0.9),
        ),
    ),
    (  # Drifting banks
        1,
        dict(uneven=(0.3, 0.55), air=(0.6, 0.95), tint=(0.96, 1.03), billows=(0.03, 0.12), blur=(0, 0.6)),
    ),
)

DARK = Looks(
    _LAMPS_OFF | dict(gain=(0.34, 0.46, 0.09, 0.16), cast=[1, 1, 1], uneven=0, toe=0, lamps=0, grey=0, shot=0, read=0),
    (3, {}),  # Plain under-exposure
    (1, dict(shot=(0, 0.008), cast=(0.96, 1.04))),
    (  # A small sensor at a high gain
        3,
        dict(
            cast=[(0.7, 1.3), (0.9, 1.1), (0.65, 1.4)],
            uneven=(0, 0.5),
            toe=(0, 0.5),
            grey=(0, 0.5),
            shot=(0.004, 0.025, 0.006, 0.035),
            read=(0, 0.002),
        ),
    ),
    (  # Night: black shadows, pools of light, and highlights that still shine
        3,
        dict(
            gain=(0.36, 0.52, 0.14, 0.26),
            cast=[(0.65, 1.5), (0.85, 1.1), (0.4, 1.4)],
            uneven=(0.2, 0.9),
            toe=(0.4, 0.95),
            lamps=(0, 0.4, 0, 0.2),
            shot=(0, 0.015),
        ),
    ),
    (  # A street at night: lamps that bloom, and tint what is near them
        2,
        _LAMPS_ON
        | dict(
            gain=(0.3, 0.45, 0.12, 0.22),
            cast=[(0.6, 1.4), (0.8, 1.1), (0.5, 1.6)],
            uneven=(0.1, 0.6),
            toe=(0.2, 0.8),
            shot=(0, 0.02),
            lamp_halo=(0.01, 0.1),
        ),
    ),
)

LIGHT = Looks(
    dict(
        gain=(1.6, 1.95, 2.7, 3.4),
        cast=[1, 1, 1],
        shoulder=0,
        bloom=0,
        flare=0,
        sun=[(-0.55, 0.55), (-0.6, 0.1)],
        sun_radius=(0.12, 0.4),
        glare=0,
    ),
    (5, {}),  # Plain over-exposure, clipped hard
    (  # A lens: highlights roll off and bleed
        3,
        dict(cast=[(0.95, 1.15), 1, (0.8, 1.1)], shoulder=(0, 1), bloom=(0.02, 0.16), flare=(0, 0.04, 0, 0.1)),
    ),
    (  # Into the sun
        2,
        dict(
            gain=(1.3, 1.7, 1.9, 2.7),
            cast=[(1, 1.2), 1, (0.7, 1.05)],
            shoulder=(0, 1),
            bloom=(0, 0.12),
            flare=(0, 0.03),
            glare=(0.8, 1.6, 1.2, 3),
        ),
    ),
)
