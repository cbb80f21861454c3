<?php

enum Mood: int
{
    case Calm = MODULUS % 2;
    case Cross = 1 - MODULUS % 2;
}
